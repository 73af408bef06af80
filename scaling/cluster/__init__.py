"""Tasks on Ray, with the nodes and workers that they need. It knows nothing of studies."""
