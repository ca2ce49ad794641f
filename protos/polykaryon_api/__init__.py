"""The gRPC contract: the .proto files, and the stubs generated from them."""

RESULT_FOLDER = "result.zarr"
PICTURE_FILE = "overview.png"
QUEUE_FULL = "the queue is full"
"""How the message of that refusal starts."""
CHUNK_BYTES = 1 << 20
"""Files travel in parts of this size, well under gRPC's limit of 4 MB for a message."""
