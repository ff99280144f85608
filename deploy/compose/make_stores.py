"""Makes the collection and the bucket that the config attaches, as an application would have."""

import sys
import tomllib
from pathlib import Path

import boto3
from botocore.config import Config
from pymilvus import DataType, MilvusClient

DIMENSIONS = 384

stores = tomllib.loads(Path(sys.argv[1]).read_text())["stores"]
vectors, transcripts = stores["vectors"], stores["transcripts"]

milvus = MilvusClient(vectors["uri"])
if not milvus.has_collection(vectors["collection"]):
    schema = milvus.create_schema()
    schema.add_field("id", DataType.VARCHAR, max_length=255, is_primary=True)
    for name in ("tenant", "user_id", "text"):
        schema.add_field(name, DataType.VARCHAR, max_length=65535)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=DIMENSIONS)
    index = milvus.prepare_index_params()
    index.add_index("vector", index_type="AUTOINDEX", metric_type="COSINE")
    milvus.create_collection(vectors["collection"], schema=schema, index_params=index)
milvus.close()

patiently = Config(retries={"mode": "standard", "max_attempts": 12})  # it may still be starting
s3 = boto3.client(
    "s3", transcripts["region"], endpoint_url=transcripts["endpoint_url"], config=patiently
)
if transcripts["bucket"] not in {each["Name"] for each in s3.list_buckets().get("Buckets", [])}:
    s3.create_bucket(Bucket=transcripts["bucket"])
