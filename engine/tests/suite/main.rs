mod feed_file;
mod parse_command;
mod run_command;
mod support;
