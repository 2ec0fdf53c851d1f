approvers:
  oncall: {}
tools:
  - name: query_order
    description: Look up an order
    parameters:
      order_id: { type: string, pattern: "^[A-Z0-9]{6,20}$" }
    side_effect: readonly
    allowed_agents: [order_agent]
    rate_limit: 100/min
    http:
      method: GET
      url: "http://orders.internal/orders/{order_id}"
