"""The copy of her data that answers an access request."""
