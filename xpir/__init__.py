"""PaddlePaddle's intermediate representation (PIR) in pure Python, on xDSL."""
