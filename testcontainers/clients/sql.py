"""Runs the SQL script in the first argument on the JSON array on standard input."""

import json
import sqlite3
import sys

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE input (document TEXT)")
rows = [(json.dumps(row),) for row in json.load(sys.stdin)]
database.executemany("INSERT INTO input VALUES (?)", rows)
database.executescript(sys.argv[1])
documents = database.execute("SELECT document FROM output")
json.dump([json.loads(document) for (document,) in documents], sys.stdout)
