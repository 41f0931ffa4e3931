"""The Buffer: Data Islands, the outputs that they publish, and imported inputs.

format                        the version of this layout
claims.key                    on a cluster: signs the markers of claims, and is mounted in no engine's pod
imports/                      what users uploaded, and in rescued/ the `keep` data that no run holds
products/BLOCK/RUN/NAME/      data/ and product.json
catalogue/                    the records of products that are too long for the Configuration Database
blocks/BLOCK-HASH/RUN/        islands/, data/, seals/, logs/, delivered/, history/, spilled/
blocks/BLOCK-HASH/journals/   on a cluster: the ID that Kafka gave to each flow's journal
global-queues/                on a cluster: the ID that Kafka gave to each global queue, and when it was last lost
supervisor/                   on a cluster: what starts a program in an image of the user's
trash/                        discarded, and not yet deleted
"""

from skerry_buffer.buffer import IMPORTS, PRODUCTS, Buffer, BufferFault

__all__ = ["IMPORTS", "PRODUCTS", "Buffer", "BufferFault"]
