// Errors that a cell does not hold as the library printed them, since harness/judge and harness/workers reword them.
// tests/report/test_rewordings.py holds these patterns to theirs.

const LIST = String.raw`([\w.:]+(?:(?:, | and )[\w.:]+)*)`;
const listAfter = (start) => new RegExp(start + LIST);
const NO_TRANSLATION = listAfter("has no translation for ");
const ORT_LACKS = listAfter("(?:ONNX Runtime|ORTModule).*? lacks the (?:ATen )?operator ");

/** The exporters' operators as `detail` spells them: space::name for TorchScript, and otherwise space.name. */
const scripted = (name) => (/^\w+::/.test(name) ? name : `aten::${name.replace(/^::/, "")}`);
const spaced = (name) => name.replace("::", ".").split(".").slice(0, 2).join(".");

/** The library's words, ours, and how we spell its operators. Each pattern's group, if any, holds the operators. */
const REWORDINGS = [
  [
    /\bATen\b\S* is not a registered|No Op registered for ATen|operators.* not supported.*\bATen\b/,
    /lacks ATen|ATen is not a reg|for ATen/,
  ],
  [
    /Unsupported model IR version|Unknown model file format version|ir_version .* higher than the checker/i,
    /lacks (?:this )?IR version/,
  ],
  [/support for models stamped with|Opset \d+ is under development/i, /lacks opset/],
  [/Exporting the operator ['"]?([\w:]+)['"]? to ONNX opset version \d+ is not supported/i, NO_TRANSLATION, scripted],
  [/Couldn't export operator ([\w:]*\w)/, NO_TRANSLATION, scripted],
  [/No ONNX function found for (?:<OpOverload\(op=')?([\w.]*\w)/, NO_TRANSLATION, spaced],
  [/Unsupported FX nodes: \{'call_function': \[([^\]]+)\]/, NO_TRANSLATION, spaced],
  [/Cannot find symbolic function for ([\w:.]*\w)/, NO_TRANSLATION, spaced],
  [
    /(?:Could not find an implementation|Failed to find kernel) for (?:the node \S*:)?([\w.]+)\(\d+\)/,
    listAfter(String.raw`lacks (?:a kernel for |(?=[\w, ]+ before opset 7))`),
  ],
  [/(\w+)\(-?\d+\) is not a registered function/, ORT_LACKS],
  [/No Op registered for (\w+)/, ORT_LACKS],
  [/The gradient builder has not been registered: (\w+)/, listAfter("lacks a gradient for ")],
  [/MLDataType for: \S+ is not currently registered/, /lacks the type /],
  [/No corresponding Numpy type for Tensor Type/, /lacks a way to give Python an output/],
  [listAfter("operators are not supported for frontend ONNX: "), listAfter("lacks a converter for ")],
  [/no value in Constant/, /lacks Constant in any form/],
  [/Missing outputs during conversion\. Expected \d+ but Got \d+ in (\w+)/, /lacks (\w+) with \d+ outputs/],
  [/unknown dtype `?\w+/, /lacks the dtype /],
  [/\bOperator (\w+) is not supported/, listAfter("Relay lacks the ATen operator ")],
  [/unknown ATen operator configuration: (\w+)/, /lacks the ATen operator (\w+) in this form/],
  [/(?:know how to translate op |Cannot create operator of type ')(\w+)/, listAfter("Caffe2 lacks the operator ")],
  [/know how to map unexpected argument \w+ \(from operator (\w+)\)/, /lacks (\w+)'s attribute/],
  [/Provider type for (\w+) node with name .* is not set/, /lacks a kernel for (\w+) with these dtypes/],
  [listAfter("No conversion rule found for operations: "), listAfter("lacks a conversion for ")],
  [/Unsupported operation of type: (\w+)/, listAfter("lacks a CPU kernel for ")],
  [/doesn't support (\w+) operation with dynamic rank/, /lacks (\w+) of a rank that it cannot infer/],
  [listAfter(String.raw`Unsupported operations:[\s>]*`), listAfter("OpenCV lacks the operators ")],
  [/Node type '(\w+)' from domain '[^']*' is unknown/, listAfter("evaluator lacks the operator ")],
  [/No (?:registered )?implementation for operator '(\w+)'/, listAfter("evaluator lacks the operator ")],
];
const OUR_START =
  /^.*? (?:lacks (?:this(?: of \w+)?|something that the graph needs)|could not (?:load|run) [^:]*|refuses the graph): (?:\w+: )?/;
const OUR_END = /(?:, which the graph defines)?(?:, at a \w+ node)?$|\. So does ONNX's checker: .*/;

const namesIn = (list = "") => list.match(/\w(?:[\w.:]*\w)?/g) ?? [];

/** If the text is such an error: the `operators` that it names, and a test of whether a cell's `detail` is that error. */
export function reworded(text) {
  const [theirs, ours, spelt = (name) => name] = REWORDINGS.find(([pattern]) => pattern.test(text)) ?? [];
  if (!theirs) return null;
  const operators = namesIn(text.match(theirs)[1]);
  const wanted = operators.map(spelt);
  function isIt(detail) {
    const match = detail.match(ours);
    return Boolean(match) && (!wanted.length || namesIn(match[1]).some((name) => wanted.includes(name)));
  }
  return { operators, isIt };
}

/** The library's own words in a cell's `detail`, without ours around them. */
export const quoted = (detail) => detail.replace(OUR_START, "").replace(OUR_END, "");
