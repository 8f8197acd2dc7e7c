//! The app as WebDriver needs it: `melra-desktop` without its refusal of remote control.
//!
//! Only the tests build and run it. It is in no package, and `cargo install` leaves it out.

fn main() -> std::process::ExitCode {
    melra_desktop::main()
}
