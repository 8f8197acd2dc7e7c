use melra_kernel::Agent;
use melra_protocol::question::Answer;

fn help_itself(agent: &Agent, answer: &Answer) {
    _ = agent.questions();
    _ = agent.approve(answer);
    _ = agent.session;
}

fn main() {}
