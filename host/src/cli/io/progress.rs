//! Progress bars. They draw only on a terminal, and not with `--quiet`.

use super::report;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use std::sync::LazyLock;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes the bars off the screen while `write` runs.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

pub fn messages(total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(total, "{wide_bar} {human_pos}/{human_len} messages, {eta} left"),
        None => bar(total, "{spinner} {human_pos} messages, {per_sec:0}, {elapsed}"),
    }
}

pub fn bytes(total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(total, "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"),
        None => bar(total, "{spinner} {bytes}, {bytes_per_sec}, {elapsed}"),
    }
}

pub fn comparing() -> ProgressBar {
    bar(None, "{spinner} comparing: {msg}, {elapsed}")
}

/// Its message is the count of files.
pub fn files(total_bytes: u64) -> ProgressBar {
    bar(Some(total_bytes), "{wide_bar} {msg} files, {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left")
}

fn bar(total: Option<u64>, template: &str) -> ProgressBar {
    if report::is_quiet() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
