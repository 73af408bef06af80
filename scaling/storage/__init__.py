"""Where things are kept: folders, buckets, paths and the user's cache. Importing this loads no library."""
