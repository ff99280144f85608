"""Changes a file that an application may write to at any moment, and loses none of its writes."""
