"""The causes that are read from two inputs, and what counts as the same printed result."""

import numpy as np
import pytest

from harness.comparing.programs.causes import explained
from harness.comparing.programs.conversions import converted
from harness.comparing.programs.printing import Agreement, Printed, compare_printed
from harness.comparing.programs.values import SAME
from harness.programs.captions import captions
from harness.programs.printed import Rounding
from harness.programs.script import Script

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def photo(seed):
    """Its detail fades with frequency, and its channels are much alike, as a photograph's."""
    noise = np.random.default_rng(seed).normal(size=(4, 192, 256))
    frequency = np.hypot(np.fft.fftfreq(192)[:, None], np.fft.fftfreq(256)) + 0.004
    fields = np.fft.ifft2(np.fft.fft2(noise) / frequency**1.3).real
    colours = (fields[3] + 0.5 * fields[:3]).transpose(1, 2, 0)
    return np.round(255 * (colours - colours.min()) / np.ptp(colours))


def normalised(pixels, mean=MEAN, std=STD, top=255):
    return ((pixels / top - mean) / std).transpose(2, 0, 1)[None].astype(np.float32)


PHOTO = photo(0)
SQUASHED, CROPPED = PHOTO.reshape(64, 3, 64, 4, 3).mean((1, 3)), PHOTO[:, 32:224].reshape(64, 3, 64, 3, 3).mean((1, 3))
RIGHT, BGR = normalised(SQUASHED), SQUASHED[..., ::-1]
OWN = {"mean": [0.3, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
SOUND = np.random.default_rng(0).normal(size=(1, 40, 10))


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        (RIGHT, normalised(BGR), ["reversed"]),
        (RIGHT, RIGHT[:, ::-1], ["reversed"]),
        (normalised(SQUASHED, **OWN), normalised(BGR, **OWN), ["reversed"]),
        (RIGHT, normalised(SQUASHED, top=1), ["not divided by 255"]),
        (RIGHT, normalised(SQUASHED, 0, 1), ["not normalised with ImageNet's mean and std"]),
        (RIGHT, normalised(SQUASHED, 0.5, 0.5), ["with a mean and std of 0.5, in place of ImageNet's"]),
        (RIGHT, normalised(SQUASHED, **OWN), ["times [1.145, 0.74667, 0.9]"]),
        (RIGHT, BGR[None], ["reversed", "not divided by 255, and it is not normalised", "last (NHWC)"]),
        (RIGHT, RIGHT.transpose(0, 2, 3, 1).reshape(RIGHT.shape), ["a reshape in place of a transpose"]),
        (RIGHT, RIGHT.swapaxes(2, 3), ["height and width are swapped"]),
        (RIGHT, normalised(PHOTO[1::3, 2::4]), ["another interpolation"]),
        (
            RIGHT,
            normalised(PHOTO[1::3, 2::4, ::-1], top=1),
            ["reversed", "not divided by 255", "another interpolation"],
        ),
        (RIGHT, normalised(CROPPED), ["spans 1.00 times the other's height and 0.75 times its width"]),
        (normalised(CROPPED), normalised(BGR), ["reversed", "1.33 times its width"]),
        (RIGHT, normalised(PHOTO), ["resized to 192 by 256"]),
        (RIGHT, normalised(photo(1)[1::3, 2::4]), None),
        (RIGHT, normalised(SQUASHED[..., [1, 0, 2]]), None),
        (RIGHT, normalised(255 * (SQUASHED / 255) ** 2.2), None),
        (SOUND, SOUND * 32768, ["times 32768"]),
        (SOUND, SOUND.swapaxes(1, 2) * 2 + 1, ["transposed", "times 2, plus 1"]),
        (SOUND, np.pad(SOUND, ((0, 0), (0, 0), (0, 6))), ["padded to a length of 16"]),
        (SOUND, np.tanh(SOUND), None),
        ([[5, 6, 7], [8, 9, 50]], [[5, 6, 7], [50, 8, 9]], ["padded on the left, and the other on the right"]),
        ([[5, 6, 7], [8, 1, 1]], [[5, 6, 7], [8, 0, 0]], ["padded with 0, and the other with 1"]),
        ([[0, 6, 7, 2]], [[6, 7]], ["lacks the tokens [0] at the start and [2] at the end"]),
        ([[101, 6, 7, 102, 0, 0]], [[6, 7]], ["lacks the tokens [101] at the start and [102] at the end"]),
        (
            [[1, 1, 1, 1], [1, 1, 0, 0]],
            [[1, 1, 1, 1], [0, 0, 1, 1]],
            ["padded on the left, and the other on the right"],
        ),
        ([[5, 6, 7]], [[5, 9, 7]], None),
    ],
)
def test_only_the_causes_that_lead_from_one_input_to_the_other_are_named(ours, theirs, said):
    steps = explained(np.array(ours), np.array(theirs), SAME)
    found = steps and [step.said for step in steps]
    assert len(found or ()) == len(said or ()), found
    assert all(text in step for text, step in zip(said or (), found or (), strict=True)), found


def test_outputs_are_compared_across_a_last_step_or_other_padding():
    logits, masks = SOUND[:, :4], (np.array([[1, 1, 1, 0]], bool), np.array([[0, 1, 1, 1]], bool))
    shares = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    pairs = [
        (logits, shares),
        (shares, logits),
        (logits[:, -1:], logits),
        (logits, np.roll(logits, 1, 1) * masks[1][..., None]),
    ]
    for ours, theirs in pairs:
        assert converted(ours, theirs, masks, 1e-3).distance(theirs) < 1e-9
        spoilt = theirs.copy()
        spoilt[0, -1, 0] += 0.1
        assert converted(ours, spoilt, masks, 1e-3).distance(spoilt) > 1e-3


@pytest.mark.parametrize(
    ("first", "second", "agreement"),
    [
        ("print(*['tensor([0.9312, 1.0000], grad_fn=<X>)'])", "print('p:', [0.93118, 1.0])", "SAME"),
        ("print(f'Top 5: {0.9312:.1%}')", "print({'score': 0.9312 + 0})", "SAME"),
        ("print(f'{0.9312:.2f}')", "print(0.9372)", "DIFFERENT"),
        ("print(281)", "print(282)", "DIFFERENT"),
        ("print('is', ['cat', 'dog'][0], 0.5)", "print('label', ['cat', 'dog'][1], 0.5)", "DIFFERENT"),
        ("print('cat' if 1 else 'dog', 0.5)", "if 0: print('cat', 0.5)\nelse: print('dog', 0.5)", "DIFFERENT"),
        ("print(f'cat {0.2} dog {0.8}')", "print(f'dog {0.2} cat {0.8}')", "DIFFERENT"),
        ("print('class', 3, 'p', 0.5)", "print('top class', 3, 'with', 0.5)", "SAME"),
        ("print(3, 0.5, 4, 0.25)", "print([0.5, 0.25], [3, 4])", "SAME"),
        ("a = 'cat'; print(a, 0.5)", "print('cat\\ndog'.split()[1], 0.5)", "DIFFERENT"),
        ("print(1, 2, 3)", "print(1, 2)", "PARTIAL"),
        ("print('done')", "print('finished')", "NOTHING"),
        ("import time; print(7, f'took {1.5} s')", "import time; print(7, f'{20} ms')", "SAME"),
        ("import time; print(f'speech at {1.5} s')", "import time; print(f'speech at {2.5} s')", "DIFFERENT"),
    ],
)
def test_only_the_results_in_what_is_printed_are_compared(tmp_path, capsys, first, second, agreement):
    def printed(source):
        (tmp_path / "script.py").write_text(source)
        exec(source)
        text = capsys.readouterr().out
        return Printed(text, captions(Script(tmp_path / "script.py"), text), "import time" in source)

    assert compare_printed(printed(first), printed(second), Rounding(1e-4)).agreement is Agreement[agreement]
