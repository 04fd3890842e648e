import sys

import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
features = processor(np.load(sys.argv[1]), sampling_rate=16000, return_tensors="pt").input_features
tokens = model.generate(features, language="en", task="transcribe")
print(processor.batch_decode(tokens, skip_special_tokens=True)[0])
