"""The parts that `api.client.Client` is made of."""
