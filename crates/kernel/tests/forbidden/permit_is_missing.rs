use melra_kernel::adapter::Adapter;
use melra_protocol::operation::Operation;

fn run(adapter: &dyn Adapter, operation: Operation) {
    _ = adapter.perform(operation);
}

fn main() {}
