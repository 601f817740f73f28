"""A workload for CPython: many small objects."""

import json

rows = [json.loads(json.dumps({"id": [i, str(i)]})) for i in range(15000)]
