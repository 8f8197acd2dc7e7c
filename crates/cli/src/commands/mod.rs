pub mod approvals;
pub mod audit;
pub mod demo;
pub mod doctor;
pub mod host;
pub mod init;
pub mod tasks;
pub mod workflow;
