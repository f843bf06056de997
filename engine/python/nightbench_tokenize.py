"""Prints the tokens of the text on standard input, as JSON. Its argument is a tokenizer.json."""

import json
import sys

import tokenizers

if __name__ == "__main__":
    tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
    tokenizer.no_truncation()
    tokenizer.no_padding()
    encoding = tokenizer.encode(sys.stdin.buffer.read().decode())
    print(json.dumps({"tokens": encoding.ids, "has_first_token": encoding.sequence_ids[:1] == [None]}))
