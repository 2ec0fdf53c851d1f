approvers:
  oncall: {}
tools:
  - name: refund
    description: Refund an order
    parameters:
      order: { type: string, pattern: "[A-Z0-9]{6}" }
      amount: { type: integer, minimum: 1 }
    side_effect: mutating
    requires_approval: false
    ask_when: args.amount > 100
    allowed_agents: [support]
    function: refund
