"""The compiled parts that recommenders are made of."""
