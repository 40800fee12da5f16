-- Its one row says that what an earlier release stored has yet to be masked by today's rules, from this chunk on.
CREATE TABLE remasking (after_chunk INTEGER NOT NULL) STRICT;
INSERT INTO remasking SELECT 0 WHERE EXISTS (SELECT 1 FROM session) OR EXISTS (SELECT 1 FROM shelf);
