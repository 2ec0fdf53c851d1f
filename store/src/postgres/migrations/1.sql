-- One row. Every commit locks it, which puts the commits of all replicas in one order.
CREATE TABLE larkrein_meta (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    schema_version integer NOT NULL,
    last_version bigint NOT NULL DEFAULT 0,
    record_count bigint NOT NULL DEFAULT 0,
    record_bytes bigint NOT NULL DEFAULT 0,
    head text
);
INSERT INTO larkrein_meta (schema_version) VALUES (0);

-- Keys are bytes, so that their order does not depend on a collation. Values are encrypted.
-- Times are milliseconds since 1970.
CREATE TABLE larkrein_records (
    key bytea PRIMARY KEY,
    version bigint NOT NULL,
    value bytea NOT NULL,
    lapses_at bigint
);

-- The chain vouches for `line`, byte for byte. The other columns repeat parts of it.
CREATE TABLE larkrein_trail (
    seq bigint PRIMARY KEY,
    at bigint NOT NULL,
    trace text,
    call text,
    approval text,
    line text NOT NULL
);
CREATE INDEX ON larkrein_trail (at);
CREATE INDEX ON larkrein_trail (trace) WHERE trace IS NOT NULL;
CREATE INDEX ON larkrein_trail (call) WHERE call IS NOT NULL;
CREATE INDEX ON larkrein_trail (approval) WHERE approval IS NOT NULL;
