use melra_kernel::Permit;

fn copy(permit: Permit) -> [Permit; 2] {
    [permit.clone(), permit]
}

fn main() {}
