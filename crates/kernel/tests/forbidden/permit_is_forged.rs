use melra_kernel::{Permit, adapter::Adapter};

fn run(adapter: &dyn Adapter) {
    _ = adapter.perform(Permit { terms: Default::default() });
}

fn main() {}
