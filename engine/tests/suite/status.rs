//! `geosluice status`, of running and of stopped feeds.
