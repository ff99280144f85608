"""Uses seekdb through its own SDK. Each line of input names a function and its arguments."""

import json
import sys
import traceback

import pyseekdb


def on_collection(port, database, name, method, *arguments, **options):
    client = pyseekdb.Client(
        host="127.0.0.1", port=port, database=database, user="root", password=""
    )
    index = pyseekdb.HNSWConfiguration(dimension=8, distance="l2")
    collection = client.get_or_create_collection(name, configuration=index, embedding_function=None)
    result = getattr(collection, method)(*arguments, **options)
    collection.refresh_index()
    return result if isinstance(result, dict) else collection.id


for line in sys.stdin:
    _, arguments, options = json.loads(line)
    try:
        print(json.dumps({"result": on_collection(*arguments, **options)}), flush=True)
    except Exception:
        print(json.dumps({"error": traceback.format_exc()}), flush=True)
