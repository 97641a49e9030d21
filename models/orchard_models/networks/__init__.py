"""The architectures, by the names that `orchard model train --arch` takes."""
