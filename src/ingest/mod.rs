//! Folders in; arrays in and out.
//!
//! An `add` lists the files (`walk`), pairs them with their records (`survey`), recognises what only
//! moved or was touched (`moves`), forgets what is gone (`prune`), and decodes the rest (`reading`).
//! `run` takes those steps and commits as it goes. `watch` takes them for the paths that events name.
//! Nothing but the records themselves is kept between runs, so any run resumes an interrupted one.

mod absence;
mod add;
mod contents;
mod event;
mod export;
mod foreign;
mod import;
mod lists;
mod mounts;
mod moves;
mod notices;
mod npy;
mod options;
mod output;
mod passed;
mod paths;
mod present;
mod prune;
mod reading;
mod rows;
mod rules;
mod run;
mod spelling;
mod stranded;
mod survey;
mod walk;
mod watch;
mod watches;
mod workers;

pub use event::{Event, Problem};
pub use import::Import;
pub use lists::{KeyList, read_path_list};
pub use options::AddOptions;
pub use present::find_pictures;
pub use reading::Reading;
pub use rows::Rows;
