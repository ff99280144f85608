"""The gate as a service, for applications that keep their own store or call tools."""
