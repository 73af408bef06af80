"""From a store's records to curves and findings, and to the words for them."""
