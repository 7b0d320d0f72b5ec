"""SyncBatchNorm."""
