<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="checkout">
    <testcase classname="tests.security.test_sessions" name="test_expired_token_is_refused"/>
    <testcase classname="tests.security.test_sessions" name="test_cart_is_private"/>
    <testcase classname="tests.unit.test_prices" name="test_discount_applies_once"/>
    <testcase classname="tests.unit.test_prices" name="test_total_rounds_to_cents">
      <failure message="assert 19.99 == 20.00"/>
    </testcase>
    <testcase classname="tests.integration.test_orders" name="test_order_is_stored"/>
    <testcase classname="tests.integration.test_orders" name="test_refund_restores_stock">
      <skipped message="the payment sandbox is down"/>
    </testcase>
  </testsuite>
</testsuites>
