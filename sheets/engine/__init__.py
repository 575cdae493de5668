"""Deciding rules over a document."""
