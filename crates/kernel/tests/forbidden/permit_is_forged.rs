#![allow(unreachable_code)]

use melra_kernel::Permit;

fn forge() -> Permit {
    Permit { terms: unreachable!() }
}

fn main() {}
