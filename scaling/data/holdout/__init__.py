"""Which symbols of a new corpus are held out, and which of those can honestly be scored."""
