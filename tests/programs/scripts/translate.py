import sys
import time

import torch
from nets import Translator

model = Translator().eval()
for sentence in ([3, 1, 4], [1, 5, 9, 2, 6]):
    started = time.perf_counter()
    with torch.no_grad():
        words = model.translate(torch.tensor([sentence]), 5, lambda logits: torch.multinomial(logits.softmax(-1), 1))
    print(words, f"in {time.perf_counter() - started:.1f} s")
with open(sys.argv[1], "a") as log:
    print(words, file=log)
