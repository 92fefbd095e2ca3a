package demo

import (
	"fmt"
	"net/http"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

// seedBilling plays a deployment that dropped the billing queue's policy for twelve minutes.
func (in *Incident) seedBilling() {
	denied := &sandbox.Error{Status: http.StatusForbidden, Code: "AccessDenied", Message: "Access to the resource " + in.Billing.URL + " is denied."}
	for i := range 12 {
		at := in.Started.Add(time.Duration(i-55) * time.Minute)
		in.billingSubscription.Fail(placed(in.payload(fmt.Sprintf("ord-%d", 8001+i), "", at)), at, denied)
	}
}

// seedPayments plays an outage of the card gateway. Each merchant's payments are numbered from 1.
func (in *Incident) seedPayments() {
	merchants := []string{"merchant-north", "merchant-south", "merchant-west"}
	for i := range 75 {
		at, merchant := in.Started.Add(-150*time.Minute+time.Duration(i)*20*time.Second), merchants[i%len(merchants)]
		body := fmt.Sprintf(`{"paymentId":"pay-%d","merchant":%q,"sequence":%d,"amount":%d.%02d,"currency":"USD","orderId":"ord-%d"}`,
			5001+i, merchant, 1+i/len(merchants), 8+in.chance.IntN(240), in.chance.IntN(100), 9101+i)
		in.PaymentsDLQ.Seed(sandbox.Message{Body: body, Group: merchant, SourceARN: in.Payments.ARN, SentAt: at, ArrivedAt: at.Add(paymentReceives * paymentVisibility), Receives: paymentReceives})
		for try := range paymentReceives {
			in.logPayment(body, at.Add(time.Duration(try)*paymentVisibility), true)
		}
	}
}

// publishShipments publishes what SNS can neither deliver nor dead-letter.
func (in *Incident) publishShipments() error {
	for i := range 40 {
		body := fmt.Sprintf(`{"shipmentId":"shp-%d","orderId":"ord-%d","status":"dispatched"}`, 301+i, 7001+i)
		if _, err := in.ShipmentEvents.Publish(sandbox.Notification{Body: body}); err != nil {
			return err
		}
	}
	return nil
}
