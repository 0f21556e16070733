package refused

func init() { tested = 5 }
