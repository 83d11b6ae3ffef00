//! Unix: limits, signals, descriptors, the shell and process groups.

use anyhow::{Result, bail};
use rustix::{
    fs::{OFlags, fcntl_getfl, fcntl_setfl},
    process::{Resource, Rlimit, getrlimit, setrlimit},
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    low_level,
};
use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::{fs::MetadataExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
};

// ---- The process ----

/// Every request in flight has a socket, and some systems start a process with room for only 256.
const WANTED_DESCRIPTORS: u64 = 4096;

/// Both steps only widen what works, so their failure is no error.
pub fn prepare_process() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED_DESCRIPTORS) {
        let raised = maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    }
    // Passing `ulimit -f` is then an error like a full disk.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

/// The most processes and threads that this user may have.
pub fn process_limit() -> Option<u64> {
    getrlimit(Resource::Nproc).current
}

// ---- Signals ----

/// What a signal to stop does to the process.
pub enum Reaction {
    GoOn,
    Die,
}

/// Calls `react` on SIGINT, SIGTERM and SIGHUP, unless `nohup` has switched the last off.
///
/// # Safety
///
/// `react` runs in a signal handler: it must not lock, allocate or panic.
#[allow(unsafe_code)]
pub unsafe fn on_stop_signal(react: impl Fn() -> Reaction + Clone + Send + Sync + 'static) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if signal == SIGHUP && is_ignored(signal) {
            continue;
        }
        let react = react.clone();
        let handler = move || {
            if let Reaction::Die = react() {
                let _ = low_level::emulate_default_handler(signal);
            }
        };
        // SAFETY: the caller vouches for `react`, and `emulate_default_handler` is async-signal-safe.
        unsafe { low_level::register(signal, handler) }?;
    }
    Ok(())
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

// ---- Descriptors ----

pub const STANDARD_INPUT: &str = "/dev/stdin";
pub const STANDARD_OUTPUT: &str = "/dev/stdout";

/// Standard output, with no buffer.
pub fn standard_output() -> io::Result<File> {
    duplicate(io::stdout())
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// As after `2>&1`.
pub fn is_also_standard_error(file: &File) -> bool {
    duplicate(io::stderr()).is_ok_and(|errors| is_same_file(file, &errors))
}

/// The file that standard output is redirected to, if the system tells and we may open it and its folder.
pub fn standard_output_path() -> Option<PathBuf> {
    let redirected = standard_output().ok().filter(|file| file.metadata().is_ok_and(|it| it.is_file()))?;
    let path = Path::new(STANDARD_OUTPUT).canonicalize().ok().filter(|path| !path.starts_with("/dev/fd"))?;
    File::open(path.parent()?).ok()?;
    let named = File::options().read(true).append(true).open(&path).ok()?;
    is_same_file(&redirected, &named).then_some(path)
}

fn is_same_file(one: &File, other: &File) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// Makes whatever anyone writes through standard output from now on land at the end of its file.
pub fn make_standard_output_append() -> io::Result<()> {
    Ok(fcntl_setfl(io::stdout(), fcntl_getfl(io::stdout())? | OFlags::APPEND)?)
}

// ---- Commands ----

/// A user's command, and a shell under which it fails if any stage of a pipeline does.
pub struct Script {
    shell: &'static [&'static str],
    text: String,
}

const SH: &[&str] = &["/bin/sh"];
const PIPEFAIL_SHELLS: [&[&str]; 2] = [
    &["/bin/sh", "-o", "pipefail"],
    // `xpg_echo` makes its `echo` read backslashes as that of /bin/sh does.
    &["bash", "--norc", "-O", "xpg_echo", "-o", "pipefail"],
];

impl Script {
    pub fn new(text: &str) -> Result<Self> {
        // An unset variable in a script would otherwise succeed for every message.
        if text.trim().is_empty() {
            bail!("the command for --exec is empty; give one");
        }
        if !text.replace("||", "").contains('|') {
            return Ok(Self { shell: SH, text: text.to_owned() });
        }
        for shell in PIPEFAIL_SHELLS {
            let mut trial = Self { shell, text: ":".to_owned() }.command();
            if trial.stdin(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
            {
                return Ok(Self { shell, text: text.to_owned() });
            }
        }
        bail!(
            "the command for --exec has a |, and no shell here has pipefail, so a failed stage would pass for success; install bash, or put the command in a script that checks each stage"
        )
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.shell[0]);
        command.args(&self.shell[1..]).args(["-c", &self.text]);
        command
    }
}

/// Whether this is the shell's way to say that it could not find or run a command.
pub fn could_not_run(status: ExitStatus) -> bool {
    matches!(status.code(), Some(126 | 127))
}

/// Whether a signal ended the shell, or the command that it ran.
pub fn was_killed(status: ExitStatus) -> bool {
    matches!(status.code(), None | Some(129..))
}

/// Runs commands in process groups of their own, where Ctrl-C does not reach them, and leaves no orphan.
///
/// Nothing in this process can act on its SIGKILL. So a small shell beside it is told which groups are
/// running, and kills them when its input ends, which is when this process does.
pub struct ProcessGroups(Mutex<Watcher>);

struct Watcher {
    shell: Child,
    running: BTreeSet<u32>,
}

const WATCH: &str = r#"trap '' HUP INT TERM
while read -r line; do running=$line; done
for group in $running; do kill -s KILL -- "-$group"; done"#;

impl ProcessGroups {
    pub fn new() -> io::Result<Self> {
        let mut command = Script { shell: SH, text: WATCH.to_owned() }.command();
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = command.process_group(0).spawn()?;
        Ok(Self(Mutex::new(Watcher { shell, running: BTreeSet::new() })))
    }

    /// Runs a command to its end, with `input` on its standard input.
    pub fn run(&self, command: &mut Command, input: &[u8]) -> io::Result<ExitStatus> {
        let mut child = command.process_group(0).stdin(Stdio::piped()).spawn()?;
        let group = child.id();
        self.tell_watcher(|running| running.insert(group));
        if let Some(mut stdin) = child.stdin.take() {
            // A command need not read its input.
            let _ = stdin.write_all(input);
        }
        let status = child.wait();
        self.tell_watcher(|running| running.remove(&group));
        status
    }

    fn tell_watcher(&self, change: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
        let Watcher { shell, running } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        change(running);
        let line = running.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if let Some(stdin) = &mut shell.stdin {
            // If someone has killed the watcher, the commands are still worth running.
            let _ = stdin.write_all(line.as_bytes());
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.shell.wait();
    }
}
