"""The kind `s3`: a prefix for each person in a bucket."""
