//! The `quipdb` command.

fn main() {}
