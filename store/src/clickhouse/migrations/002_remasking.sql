-- The hashes of bodies that have been stored again with their secrets masked, and are to be deleted.
CREATE TABLE IF NOT EXISTS unmasked (
    hash UInt64
) ENGINE = MergeTree
ORDER BY hash;
