"""Has a Piper voice say "The weather is very nice today", and saves that at 16 kHz. It runs beside ONNX Runtime."""

import json
import sys

import numpy as np
import onnxruntime

voice, out = sys.argv[1:]
with open(voice + ".json", encoding="utf-8") as stream:
    config = json.load(stream)
ids = config["phoneme_id_map"]
sounds = "ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs tədˈeɪ."  # noqa: RUF001
tokens = [ids["^"][0], 0, *(number for sound in sounds for number in (ids[sound][0], 0)), ids["$"][0]]
feeds = {"input": np.array([tokens]), "input_lengths": np.array([len(tokens)]), "scales": np.float32([0, 1, 0])}
audio = onnxruntime.InferenceSession(voice).run(None, feeds)[0].ravel()
times = np.arange(0, len(audio), config["audio"]["sample_rate"] / 16000)
np.save(out, np.interp(times, np.arange(len(audio)), audio).astype(np.float32))
