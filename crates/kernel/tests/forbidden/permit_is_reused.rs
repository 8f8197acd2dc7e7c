use melra_kernel::{Permit, adapter::Adapter};

pub fn run_twice(adapter: &dyn Adapter, permit: Permit) {
    _ = adapter.perform(permit);
    _ = adapter.perform(permit);
}

fn main() {}
