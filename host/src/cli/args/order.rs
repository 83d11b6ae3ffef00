//! Options may stand before their command, as in `azconn queue --base64 peek orders`.
//!
//! Declaring them on `queue` would make every queue command accept them. So they are moved behind
//! the command's name, where it obeys or refuses them.

use clap::Command;
use std::ffi::OsString;

/// The program's and the command's names, and then everything else in the order given.
pub fn options_last(root: &Command, mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut names = Vec::from_iter(words.next());
    let mut options = Vec::new();
    let mut command = root;
    while command.has_subcommands()
        && let Some(word) = words.next()
    {
        if let Some(inner) = command.find_subcommand(&word) {
            command = inner;
            names.push(word);
        } else if let Some(option) = word.to_str().filter(|word| word.starts_with('-')) {
            let value = if takes_value(root, option) { words.next() } else { None };
            options.push(word);
            options.extend(value);
        } else {
            // `help`, or a misspelt command, which is the mistake to report.
            names.push(word);
            options.clear();
            break;
        }
    }
    names.into_iter().chain(options).chain(words).collect()
}

/// Whether this command, or one below it, takes the word after `option` as its value.
fn takes_value(command: &Command, option: &str) -> bool {
    let is_named = |known: &clap::Arg| match option.strip_prefix("--") {
        Some(long) => known.get_long() == Some(long),
        None => known.get_short().is_some_and(|short| option == format!("-{short}")),
    };
    command.get_arguments().any(|known| is_named(known) && known.get_action().takes_values())
        || command.get_subcommands().any(|inner| takes_value(inner, option))
}
