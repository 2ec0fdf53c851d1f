agents:
  order_agent: { roles: [order_reader], domain: order }
  after_sale_agent: { roles: [order_reader], domain: order, attributes: { refund_limit: 2000 } }
  logistics_agent: { domain: logistics }
  knowledge_agent: { domain: knowledge }

roles:
  order_reader: { tools: [query_order, list_orders, query_customer] }

approvers:
  oncall: {} # with { open_id: ou_... } they get cards in Feishu
  manager: {}

masks:
  bank_card: '62[0-9]{14,17}'

tools:
  - name: query_order
    description: Look up an order
    domain: order
    parameters:
      order_id: &order_id { type: string, pattern: "[A-Z0-9]{6,20}" }
    side_effect: readonly
    allowed_agents: [logistics_agent] # from another domain, so it asks
    rate_limit: 100/min
    timeout_ms: 3000
    http:
      method: GET
      url: "http://127.0.0.1:7311/orders/{order_id}"
      headers: &shop { Authorization: "Bearer {secret:shop_key}" }

  - name: list_orders
    description: List a customer's orders
    domain: order
    parameters:
      customer_id: &customer_id { type: string, pattern: "C[0-9]{4}" }
      limit: { type: integer, minimum: 1, maximum: 50, default: 10 }
    side_effect: readonly
    http: { method: GET, url: "http://127.0.0.1:7311/orders", headers: *shop }

  - name: query_customer
    description: Look up a customer
    domain: order
    parameters: { customer_id: *customer_id }
    side_effect: readonly
    daily_cap: 500
    http: { method: GET, url: "http://127.0.0.1:7311/customers/{customer_id}", headers: *shop }

  - name: query_refund
    description: List an order's refunds
    domain: order
    parameters: { order_id: *order_id }
    side_effect: readonly
    allowed_agents: [after_sale_agent]
    http: { method: GET, url: "http://127.0.0.1:7311/refunds", headers: *shop }

  - name: track_shipment
    description: Say where an order's parcel is
    domain: logistics
    parameters: { order_id: *order_id }
    side_effect: readonly
    allowed_agents: [logistics_agent]
    fallback: { notice: Tracking is down. Ask the customer to try again in a few minutes. }
    http: { method: GET, url: "http://127.0.0.1:7311/shipments/{order_id}", headers: *shop }

  - name: query_courier
    description: Give the name and phone number of an order's courier
    domain: logistics
    parameters: { order_id: *order_id }
    side_effect: readonly
    allowed_agents: [logistics_agent]
    unmasked: [phone]
    http: { method: GET, url: "http://127.0.0.1:7311/couriers/{order_id}", headers: *shop }

  - name: search_knowledge
    description: Search the help articles
    parameters:
      query: { type: string, max_length: 200 }
    side_effect: readonly
    allowed_agents: ["*"]
    http: { method: GET, url: "http://127.0.0.1:7311/articles", headers: *shop }

  - name: read_article
    description: Read a help article
    domain: knowledge
    parameters:
      article_id: { type: integer, minimum: 1 }
    side_effect: readonly
    allowed_agents: [knowledge_agent]
    http: { method: GET, url: "http://127.0.0.1:7311/articles/{article_id}", headers: *shop }

  - name: create_refund
    description: Refund part or all of an order
    domain: order
    parameters:
      order_id: *order_id
      amount: { type: number, minimum: 0.01, description: In yuan }
      reason: { type: string, max_length: 200 }
    side_effect: mutating
    allowed_agents: [after_sale_agent]
    when: args.amount <= agent.attributes.refund_limit
    daily_cap: 50
    rollback: { tool: cancel_refund, arguments: { refund_id: "{result.refund_id}" } }
    http: { method: POST, url: "http://127.0.0.1:7311/refunds", headers: *shop }

  - name: cancel_refund
    description: Cancel a refund that has not been paid out
    domain: order
    parameters:
      refund_id: { type: string, pattern: "R[0-9]+" }
    side_effect: mutating
    requires_approval: false
    allowed_agents: [after_sale_agent]
    http: { method: DELETE, url: "http://127.0.0.1:7311/refunds/{refund_id}", headers: *shop }

  - name: change_address
    description: Change where an order is delivered
    domain: logistics
    parameters:
      order_id: *order_id
      address: { type: string, max_length: 200 }
    side_effect: mutating
    allowed_agents: [logistics_agent]
    http: { method: PATCH, url: "http://127.0.0.1:7311/shipments/{order_id}", headers: *shop }

  - name: export_customers
    description: Export every customer's record
    domain: order
    side_effect: dangerous # off until `enabled: true`, and then it needs both approvers
    allowed_agents: [order_agent]
    daily_cap: 1
    http: { method: POST, url: "http://127.0.0.1:7311/exports", headers: *shop }
