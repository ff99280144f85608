"""The copy of the subject's data that answers an access request."""
