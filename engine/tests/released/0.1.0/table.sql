SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA released;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE released.events (
    id bigint,
    x double precision
);
CREATE TABLE released.geosluice_positions (
    target text NOT NULL,
    feed text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    next bigint NOT NULL,
    topic_id text NOT NULL,
    version integer NOT NULL
);
COPY released.events (id, x) FROM stdin;
0	1
3	1
1	\N
\.
COPY released.geosluice_positions (target, feed, topic, partition, next, topic_id, version) FROM stdin;
events	table	released-table	1	0	ZlveKeQrS2mw40NitHA+WQ	1
events	table	released-table	2	0	ZlveKeQrS2mw40NitHA+WQ	1
events	table	released-table	3	0	ZlveKeQrS2mw40NitHA+WQ	1
events	table	released-table	0	4	ZlveKeQrS2mw40NitHA+WQ	1
events	table	replay:	0	4837325771515454295		1
\.
ALTER TABLE ONLY released.geosluice_positions
    ADD CONSTRAINT geosluice_positions_pkey PRIMARY KEY (target, feed, topic, partition);
