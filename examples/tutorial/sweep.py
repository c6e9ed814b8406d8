from mended import run
from naive import inputs, reference

from npuemu import tune

space = {"tile": [1024, 2048, 4096], "buffers": [1, 2], "cores": [8, 16, 24]}
result = tune.sweep(run, space, shapes=[102_400], inputs=inputs, reference=reference)
result.print(top=4)
result.save_json("best.json")
