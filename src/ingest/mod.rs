//! Keeping a database in step with folders.
//!
//! An `add` lists the files (`walk`), pairs them with their records (`diff`), recognises what only
//! moved or was touched (`moves`), forgets what is gone (`prune`), and decodes the rest (`reading`).
//! `prepare` takes the first steps, and `run` the last, committing as it goes. `watch` takes them for the paths that events name.
//! Nothing but the records themselves is kept between runs, so any run resumes an interrupted one.

mod add;
mod debouncer;
mod diff;
mod failure;
mod live;
mod missing;
mod mounts;
mod moves;
mod options;
mod passed;
mod prepare;
mod prune;
mod reading;
mod remote;
mod reporter;
mod rules;
mod run;
mod stranded;
mod walk;
mod watch;
mod watches;

pub use add::check_add;
pub use live::{find_pictures, not_excluded, present};
pub use options::AddOptions;
pub use reading::Reading;
pub use remote::{HEAD_BYTES, is_picture, read_path_list, select};
