//! The `azconn` command line. Every storage operation goes through the library, and so through the component.
//!
//! `args` says what may be typed. `queue`, `blob`, `container`, `check` and `job` carry it out, on a
//! connection from `account`. `io` is the process's own input and output, and `sys` the system's calls.

mod account;
mod address;
mod args;
mod blob;
mod check;
mod container;
mod io;
mod job;
mod queue;
mod sys;

use account::Account;
use anyhow::{Result, ensure};
use args::{Cli, Command, ConnectionArgs};
use clap::CommandFactory;
use io::{Exit, output, report};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    let exit = error.downcast().unwrap_or_else(|error| {
        report::error(format_args!("{error:#}"));
        Exit::after_error()
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<()> {
    let Cli { command, connection, verbose, quiet } = args::parse()?;
    report::set_up(verbose, quiet);
    sys::prepare_process();
    let account = || Account::new(&connection);
    match command {
        Command::Queue(command) => queue::run(&account()?, command),
        Command::Blob(arguments) => blob::run(&account()?, arguments),
        Command::Container(command) => container::run(&account()?, command),
        Command::Check { url } => check::run(&account()?, url.as_deref()),
        Command::Run(arguments) => job::run(&account()?, &arguments),
        Command::Completions { shell } => {
            refuse_connection_options(&connection)?;
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "azconn", &mut script);
            output::bytes(&script)
        }
        Command::Manual { directory } => {
            refuse_connection_options(&connection)?;
            Ok(clap_mangen::generate_to(Cli::command(), directory)?)
        }
    }
}

fn refuse_connection_options(options: &ConnectionArgs) -> Result<()> {
    ensure!(*options == ConnectionArgs::default(), "this command connects to nothing; leave its options out");
    Ok(())
}
