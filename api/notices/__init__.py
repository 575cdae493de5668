"""Telling people: the operator's destinations, and delivery to them."""
