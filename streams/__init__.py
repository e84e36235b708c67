"""Running the tracker: the engines, RocksDB, HTTP and the command line."""
