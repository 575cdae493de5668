"""The run index: a disposable projection behind lists, filters and dashboards."""
