//! The options that say how to compare. The library declares and parses them.

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command};
use quipdb::Query;
use quipdb::frontend::{self, Arity, SETTINGS, Setting};

/// The name and text of each that was given.
pub struct Settings(Vec<(&'static str, String)>);

impl Settings {
    pub fn apply(&self, query: Query) -> Result<Query> {
        Ok(self.0.iter().try_fold(query, |query, (name, text)| frontend::set(query, name, text))?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|given| given.0 == name)
    }
}

fn option(&Setting { name, arity, help, .. }: &Setting) -> Arg {
    let option = Arg::new(name).help(help).help_heading("How to compare");
    let option = if let Ok(letter) = name.parse::<char>() { option.short(letter) } else { option.long(name) };
    match arity {
        Arity::Switch => option.action(ArgAction::Set).num_args(0).default_missing_value("true"),
        // A negative number gets the library's refusal, which says what is allowed.
        Arity::One(value) => option.value_name(value).allow_hyphen_values(true),
        Arity::List(value) => option.value_name(value).action(ArgAction::Append),
    }
}

impl clap::Args for Settings {
    fn augment_args(command: Command) -> Command {
        command.args(SETTINGS.iter().map(option))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Settings::augment_args(command)
    }
}

impl clap::FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Settings, clap::Error> {
        let given = SETTINGS.iter().filter_map(|Setting { name, .. }| {
            Some((*name, matches.get_many::<String>(name)?.cloned().collect::<Vec<_>>().join(",")))
        });
        Ok(Settings(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Settings::from_arg_matches(matches)?;
        Ok(())
    }
}
