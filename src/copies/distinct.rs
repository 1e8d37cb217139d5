//! The pairs that a person has said are not copies. They are remembered by content, so they survive moves.
